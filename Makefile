BIN := .venv/bin
CHINESE := giftroom/locale/zh_Hans/LC_MESSAGES/django

.PHONY: run test setup check messages faults benchmark benchmark-playback benchmark-back-office

run:
	@scripts/setup run
	@exec $(BIN)/giftroom up --demo $(ARGS)

setup:
	@scripts/setup test

test: setup
	npm test --silent
	$(BIN)/pytest $(ARGS)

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
	$(BIN)/pytest -m heavy
	$(BIN)/python -m tests.faults $(ARGS)

benchmark: setup
	$(BIN)/python -m benchmarks.send $(ARGS)

benchmark-playback: setup
	$(BIN)/python -m benchmarks.stream
	$(BIN)/python -m benchmarks.playback $(ARGS)

benchmark-back-office: setup
	$(BIN)/python -m benchmarks.back_office $(ARGS)
	$(BIN)/python -m benchmarks.moving_in
