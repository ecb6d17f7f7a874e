from tests.support.commands import InProcessShell
from tests.support.data import REPOSITORY


def test_the_classical_version_imports_and_analyses_a_corpus(tmp_path):
    shell = InProcessShell(tmp_path, f"sqlite:///{tmp_path}/store.db")
    shell.run("examples")
    shell.run("import", "examples/solos/BWV1007_04_Sarabande.krn", "--corpus", "mine")
    shell.run("params", "import", REPOSITORY / "models/classical.json")
    shell.run("analysis", "run", "--params", "classical", "--corpus", "mine")
    query = "SELECT key, roman FROM harmonies WHERE analyst = 'classical@1' AND onset = 0"
    assert shell.read_rows("sql", query) == [{"key": "G major", "roman": "I"}]
