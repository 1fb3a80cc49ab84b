"""The scenarios view, load errors and the default scenario."""

import pytest

from support.cli import start_server_process
from support.http import call_control_api, send_completion_request
from support.inspector import expect

pytestmark = pytest.mark.browser


def test_entries_show_what_played_for_each_account(mock, open_inspector):
    call_control_api(mock, "PUT", "scenarios/steps", b"sequence:\n  - One\n  - Two\n  - Three\n")
    for key in ("sk-demo", "sk-team-a", "sk-team-a"):
        send_completion_request(mock, key=key, scenario="steps")
    inspector = open_inspector(mock, "#scenarios")
    link = inspector.page.get_by_role("link", name="steps")
    expect(link).to_contain_text("2 of 3 played")
    expect(link).to_contain_text("upload")
    link.click()
    badges = inspector.get_field("Entries").locator(".badge")
    expect(badges).to_have_text(["played", "played", "unplayed"])
    expect(inspector.get_field("Source text")).to_contain_text("- Three")
    inspector.choose_account("sk-demo")
    expect(badges).to_have_text(["played", "unplayed", "unplayed"])
    inspector.get_button("Make default").click()
    expect(inspector.toast).to_have_text("The default scenario is now steps.")
    inspector.page.get_by_role("link", name="Try it").click()
    expect(inspector.get_field("Scenario")).to_have_value("steps")


def test_load_error_and_missing_default_are_displayed(open_inspector, tmp_path):
    file = tmp_path / "greeting.yaml"
    file.write_text("reply:\n  - say: Old text\n")
    with start_server_process(tmp_path, "--scenario", "greeting") as server:
        inspector = open_inspector(server, "#scenarios")
        banner = inspector.get_field("Load errors")
        file.write_text("reply:\n  - sya: New text\n")
        expect(banner).to_contain_text("greeting.yaml:2:")
        expect(banner).to_contain_text("sya")
        expect(banner).to_contain_text("The last valid version of greeting still plays.")
        expect(inspector.page.locator(".source-lines .invalid")).to_have_text("- sya: New text")
        assert "greeting.yaml:2:" in call_control_api(server, "GET", "scenarios").json["errors"][0]
        inspector.open_view("Try a scenario")
        inspector.try_scenario("greeting")
        expect(inspector.reply).to_contain_text("Old text")
        expect(inspector.reply).to_contain_text("This is the last valid version of greeting")

        file.write_text("reply: Valid again\n")
        expect(banner).to_be_empty()
        file.rename(tmp_path / "renamed.yaml")
        expect(banner).to_contain_text("The default scenario 'greeting' has lost its file")
        inspector.default_select.select_option("renamed")
        expect(inspector.toast).to_contain_text("now renamed")
        (tmp_path / "renamed.yaml").rename(file)
        expect(banner).to_contain_text("The default scenario 'renamed' no longer exists")
        expect(inspector.default_select.locator("option:checked")).to_have_text("renamed (missing)")
        inspector.default_select.select_option("greeting")
        expect(banner).to_be_empty()
        inspector.page.close()


def test_refused_default_reverts_select(mock, open_inspector):
    call_control_api(mock, "PUT", "scenarios/temporary", {"reply": "Hi"})
    inspector = open_inspector(mock)
    inspector.allowed_failure_paths.append("/_mock/default")

    def delete_scenario_first(route):
        call_control_api(mock, "DELETE", "scenarios/temporary")
        route.continue_()

    inspector.page.route("**/_mock/default?", delete_scenario_first)
    inspector.default_select.select_option("temporary")
    expect(inspector.toast).to_contain_text("unknown scenario")
    expect(inspector.default_select).to_have_value("auto")
