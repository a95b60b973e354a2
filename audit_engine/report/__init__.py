"""Sentences, tables and charts for an AuditResult, shared by the window and the PDF."""
