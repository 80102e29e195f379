"""The only modules that import Prefect. Enter `server.prefect_api()` before importing the rest."""
