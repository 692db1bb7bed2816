from conftest import ROOT, Tofu


def test_the_example_applies_updates_and_destroys(project):
    tofu = Tofu(
        project.directory, (ROOT / "examples/terraform/main.tf").read_text(), project.environment()
    )
    assert "10 added" in tofu("apply -auto-approve")
    assert "No changes" in tofu("plan")
    assert "0 added, 3 changed" in tofu("apply -auto-approve", team="web", workers="3")
    assert project.api("clusters/drivers")["config"]["workerConfig"]["numInstances"] == 3
    assert "10 destroyed" in tofu("destroy -auto-approve")
    assert project.api("clusters") == {}
