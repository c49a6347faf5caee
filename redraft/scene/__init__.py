"""Boxes, checklists and plans. Pure: no torch and no LangGraph."""
