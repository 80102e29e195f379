"""The only modules that import Prefect. Call `server.prefect_api()` before importing those."""
