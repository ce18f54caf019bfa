"""SVG charts for the report, the picture routes and the web page.

A chart has no script and no style sheet, so it looks the same as a file and under any CSP.
"""
