"""Rendered pages across an upgrade. tests/unit/audit/test_upgrade.py has the rest."""

from support.museum import as_released, museum_for, routes, write_job
from support.pages import html
from support.project import site
from support.web import Answer


def test_a_page_that_the_release_rendered_changes_only_with_its_content(project, chromium):
    with museum_for(as_released(project, "app")) as museum:
        project.run()
        assert project.run_json["counts"]["documents"] == 0 and project.ask("diff", "--exit-code")["changes"] == []
        museum.routes |= routes(price=6)
        write_job(project, "app", extract={"drop": ["ol"]}).run()
    [change] = project.ask("diff")["changes"]
    assert (change["removed"], change["added"]) == (["Entry costs 5 euros."], ["Entry costs 6 euros."])


def test_a_page_that_is_only_now_rendered_gets_its_text_and_is_no_change(project, serve, chromium):
    script = "<script>document.querySelector('main').innerHTML += '<p>The stock is low.</p>'</script>"
    server = serve({"/": lambda visit: Answer(html("Lamp", body=f"{script}<!-- {visit.at} -->"))})
    project.write(site(server.url)).run()
    project.write(site(server.url, render="always")).run()
    last = project.rows("documents")[-1]
    assert last["change"] == "reread" and "The stock is low." in last["text"]
    assert project.ask("diff", "--exit-code")["changes"] == []
