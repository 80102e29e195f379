"""Running campaigns under Prefect. No other package imports it.

Call `server.prefect_api()` before importing a module that imports Prefect, since Prefect reads its
settings when it is imported.
"""
