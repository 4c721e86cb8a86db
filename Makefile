BIN := .venv/bin

.PHONY: run test setup check faults benchmark benchmark-playback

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

faults: setup
	$(BIN)/pytest -m heavy
	$(BIN)/python -m tests.faults $(ARGS)

benchmark: setup
	$(BIN)/python -m benchmarks.send $(ARGS)

benchmark-playback: setup
	$(BIN)/python -m benchmarks.stream
	$(BIN)/python -m benchmarks.playback $(ARGS)
