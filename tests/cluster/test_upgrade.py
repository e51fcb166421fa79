"""A cluster goes on in a folder that the release wrote."""

from support.museum import URL, article, as_released, museum_for


def test_only_a_page_that_has_changed_is_changed(project, cluster):
    with museum_for(as_released(project, cluster=cluster)) as museum:
        museum.routes["/news"] = article("News", 6)
        project.share_with_workers("http_proxy")
        project.run()
    [change] = project.ask("diff")["changes"]
    assert (change["name"], change["added"]) == (f"{URL}/news", ["Entry costs 6 euros."])
    assert project.run_json["counts"]["documents"] == project.run_json["counts"]["changed"] == 1
    assert project.verify()["checked"]["quotes"] == 1
