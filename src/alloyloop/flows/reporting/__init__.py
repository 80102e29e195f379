"""Reading a campaign: status, exports, the report, predictions and the audit."""
