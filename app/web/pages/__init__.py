"""The HTML pages. They render the results of API routes; their scripts write through the API."""

from app.web.pages import api_docs, compare, editing, jobs, library, parameters, research, sign_in

ROUTERS = [
    module.router
    for module in (library, editing, compare, jobs, parameters, research, api_docs, sign_in)
]
