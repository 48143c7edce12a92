from playwright.sync_api import expect

from tests.browser.support import PROGRAM


def colours(editor, *tokens):
    spans = [
        editor.locator(".cm-line span").get_by_text(token, exact=True).first for token in tokens
    ]
    return {span.evaluate("e => getComputedStyle(e).color") for span in spans}


def test_cells_and_files_are_highlighted(lab):
    lab.run("import workbench", "%%mlir\n" + PROGRAM)
    assert (
        len(
            colours(
                lab.current.locator(".jp-CodeCell .jp-Editor").last, "arith.addi", "%b", "@main"
            )
        )
        == 3
    )
    (lab.folder / "shown.mlir").write_text(PROGRAM)
    lab.command("docmanager:open", path="shown.mlir")
    assert len(colours(lab.page.locator(".jp-FileEditor"), "arith.addi", "%b", "@main")) == 3
    lab.command("application:close")


def test_the_launcher_opens_the_course_map(lab):
    lab.command("launcher:create")
    lab.page.locator(".jp-LauncherCard:visible", has_text="MLIR course").click()
    expect(lab.page.locator(".lm-TabBar-tab.jp-mod-current")).to_contain_text("00-map.ipynb")
    assert (lab.folder / "mlir-course" / "00-map.ipynb").is_file()
    status = "jupyterapp.shell.currentWidget.sessionContext.session?.kernel?.status"
    lab.page.wait_for_function(f"{status} === 'idle'")  # until then it may take the focus back
