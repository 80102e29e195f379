"""The use cases, as plain functions; `orchestration` runs them under Prefect."""
