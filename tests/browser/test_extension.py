from playwright.sync_api import expect

from tests.browser.support import ir, selected

PROGRAM = """// RUN: mlir-opt %s --canonicalize
func.func @main() -> i32 {
  %a = arith.constant 20 : i32
  %b = arith.addi %a, %a : i32
  return %b : i32
}
"""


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


def test_a_file_opens_in_the_stepper_with_no_notebook(lab):
    name = 'it\'s "ours" é.mlir'
    (lab.folder / name).write_text(PROGRAM)
    lab.command("filebrowser:go-to-path", path="/")
    lab.command("filebrowser:refresh")
    lab.page.locator(".jp-DirListing-item", has_text=name).click(button="right")
    lab.page.get_by_text("Open with MLIR Workbench").click()
    document = lab.page.locator(".wb-document")
    document.locator(".wb-pass", has_text="canonicalize").get_by_text("+").click()
    expect(selected(document)).to_contain_text("canonicalize")
    expect(ir(document)).to_contain_text("arith.constant 40")
    lab.command("application:close")
    lab.command("application:toggle-left-area")


def test_a_split_file_opens_with_a_choice_of_its_programs(lab):
    parts = [PROGRAM, "not IR\n", "func.func @third() { return }\n"]
    (lab.folder / "split.mlir").write_text("// -----\n".join(parts))
    lab.command("docmanager:open", path="split.mlir", factory="MLIR Workbench")
    document = lab.page.locator(".wb-document")
    expect(ir(document)).to_contain_text("@main")
    document.get_by_label("Program").select_option(index=1)
    expect(document.get_by_role("alert")).to_contain_text("split.mlir:8")
    document.get_by_label("Program").select_option(index=2)
    expect(ir(document)).to_contain_text("@third")
    lab.command("application:close")


def test_saving_the_file_loads_it_again(lab):
    (lab.folder / "edited.mlir").write_text(PROGRAM)
    lab.command("docmanager:open", path="edited.mlir", factory="MLIR Workbench")
    document = lab.page.locator(".wb-document")
    expect(ir(document)).to_contain_text("@main")
    save = """async text => {
      const {context} = jupyterapp.shell.currentWidget;
      context.model.fromString(text);
      await context.save();
    }"""
    lab.page.evaluate(save, "not IR")
    expect(document).to_contain_text("edited.mlir:1")
    lab.page.evaluate(save, PROGRAM.replace("@main", "@renamed"))
    document.locator(".wb-pass", has_text="canonicalize").get_by_text("+").click()
    expect(ir(document)).to_contain_text("arith.constant 40")
    expect(ir(document)).to_contain_text("@renamed")
    lab.command("application:close")


def test_the_launcher_opens_the_course_map(lab):
    lab.command("launcher:create")
    lab.page.locator(".jp-LauncherCard:visible", has_text="MLIR course").click()
    expect(lab.page.locator(".lm-TabBar-tab.jp-mod-current")).to_contain_text("00-map.ipynb")
    assert (lab.folder / "mlir-course" / "00-map.ipynb").is_file()
    status = "jupyterapp.shell.currentWidget.sessionContext.session?.kernel?.status"
    lab.page.wait_for_function(f"{status} === 'idle'")  # until then it may take the focus back
