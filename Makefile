BIN := .venv/bin
CHINESE := giftroom/locale/zh_Hans/LC_MESSAGES/django

.PHONY: run setup test test-heavy test-mysql check messages faults benchmark

run:
	@scripts/setup run
	@exec $(BIN)/giftroom up --demo $(ARGS)

setup:
	@scripts/setup test

test: setup
	npm test --silent
	$(BIN)/pytest $(ARGS)

test-heavy: setup
	$(BIN)/pytest -m heavy $(ARGS)

# The same tests on Oracle MySQL 8.4 and Redis 8.
test-mysql: setup .venv/servers
	PATH=$(CURDIR)/.venv/servers/bin:$$PATH $(BIN)/pytest -m "not exhaustive" $(ARGS)

.venv/servers:
	micromamba create -y -q -p $(CURDIR)/$@ -c conda-forge mysql-server=8.4 mysql-client=8.4 redis-server=8

check: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	npm run check --silent
	$(BIN)/lint-imports --no-cache
	GIFTROOM_DATABASE_URL= $(BIN)/giftroom makemigrations --check --dry-run

messages: setup
	$(BIN)/giftroom makemessages --all --no-obsolete --no-location --no-wrap -i node_modules -i tests
	msgfmt --check-format -o $(CHINESE).mo $(CHINESE).po

faults: setup
	$(BIN)/pytest -m exhaustive
	$(BIN)/python -m tests.faults $(ARGS)
	$(BIN)/python -m tests.faults --topology sentinel --faults 27
	$(BIN)/python -m tests.faults --topology cluster --faults 21
	$(BIN)/python -m tests.faults --topology standby --faults 9
	$(BIN)/python -m tests.faults --topology growing --faults 16

benchmark:
	@scripts/setup benchmark
	$(BIN)/python -m benchmarks $(ARGS)
