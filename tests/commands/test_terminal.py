import io
import logging
import sys

from drsl_cli.commands import terminal


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_without_a_terminal_progress_is_an_occasional_plain_line(capsys, monkeypatch):
    clock = iter(range(100, 1000, 3))
    with monkeypatch.context() as patch:
        patch.setattr(terminal.time, "monotonic", next(clock).__float__)
        with terminal.progress_bars() as progress:
            for stage, done, total in [("Fitting", done, 9) for done in range(1, 10)] + [("MLE", 0, 1)] * 9:
                patch.setattr(terminal.time, "monotonic", next(clock).__float__)
                progress(stage, done, total)

    assert capsys.readouterr().err == "Fitting: 4/9 (44%)\nFitting: 8/9 (89%)\n"


def test_a_terminal_gets_a_bar_whose_label_stays_text(monkeypatch):
    screen = Terminal()
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setenv("TERM", "xterm")
    with terminal.notes_on_stderr(), terminal.progress_bars() as progress:
        progress("[bold] stage", 3, 8)
        logging.getLogger("drsl_cli.any").warning("column [/red] is constant")

    assert "[bold] stage" in screen.getvalue()
    assert "3/8" in screen.getvalue()
    assert "Warning: column [/red] is constant" in screen.getvalue()


def test_inner_notes_take_the_place_of_outer_ones(capsys):
    log = logging.getLogger("drsl_cli.any")
    with terminal.notes_on_stderr():
        with terminal.notes_on_stderr("[job] "):
            log.info("inside")
        log.info("outside")

    assert capsys.readouterr().err == "[job] inside\noutside\n"
