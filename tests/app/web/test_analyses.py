from tests.analysis.annotations.samples import DCML, ROMANTEXT


def test_labels_are_attached_compared_downloaded_and_removed(site):
    piece = site.upload(corpus="labelled")
    url = f"/api/pieces/{piece}/analyses"
    assert "line 1" in site.client.post(url, content=b"m1 G: X").json()["detail"]
    for content in (ROMANTEXT, DCML):
        assert site.client.post(url, content=content).json()["outcome"] == "attached"
    analyses = site.get(f"/pieces/{piece}/analyses")
    assert [analysis["analyst"] for analysis in analyses] == [None, "Ann Lyst", "DCML"]

    view = site.get(f"/pieces/{piece}/analysis", analyst="DCML", against="Ann Lyst")
    keys = [(key["key_numeral"], key["onset"], key["duration"]) for key in view["keys"]]
    assert keys == [("I", 0, 9), ("V", 9, 3), ("I", 12, 12)]
    differences = [(d["bar"], d["key_differs"], d["other_roman"]) for d in view["differences"]]
    assert differences == [("2", False, "V65"), ("4", True, "V"), ("6", False, "IV")]
    (row,) = site.get("/agreement", corpus="labelled", analyst="DCML")
    assert row["key"] == view["agreement"]["key"] == 87.5

    response = site.client.get(f"/api/pieces/{piece}/analysis/file", params={"analyst": "DCML"})
    assert "m4 D: I" in response.text
    assert [site.client.delete(f"{url}/DCML").status_code for _ in range(2)] == [204, 404]
    assert site.client.delete("/api/corpora/labelled").is_success
