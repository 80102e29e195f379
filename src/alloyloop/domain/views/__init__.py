"""The record, arranged for people: status, sheets and exports."""
