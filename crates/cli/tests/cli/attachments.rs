use serde_json::json;

use crate::support::*;

const PNG_SIGNATURE: &[u8] = b"\x89PNG\r\n\x1a\n";

#[test]
fn attachments_reach_supervised_and_mapped_workers_with_their_names() {
    for team in [
        "{pattern: supervisor, supervisor: lead, agents: [reader]}",
        "{pattern: map_reduce, split: lines, agents: [reader]}",
    ] {
        let agents = format!(
            "agents: {{lead: {{model: openai/lead}}, reader: {{model: openai/reader}}}}\nteam: {team}"
        );
        let lead = vec![calls("ask_reader", json!({"task": "Read"})), says("Done.")];
        let desk = Desk::scripted(&agents, [("lead", lead), ("reader", vec![says("Done.")])]);
        desk.write("photo.jpg", PNG_SIGNATURE);
        desk.write("bill.pdf", "%PDF-1.7");
        desk.write("stock.csv", "\u{feff}sku\r\nMUG-7\r\n");
        finish(
            &mut desk.command(
                "run team.yaml Read --attach photo.jpg --attach bill.pdf --attach stock.csv --attach -",
            ),
            "disk 7",
            0,
        );

        let request = desk.requests().into_iter().find(|body| body["model"] == "reader").unwrap();
        let content = &request["messages"][0]["content"];
        assert_has(
            content[0]["text"].as_str().unwrap(),
            &["\"photo.jpg\"", "<file name=\"stock.csv\">\nsku\r\nMUG-7\n", "disk 7"],
        );
        assert_eq!(content[1]["image_url"]["url"], "data:image/png;base64,iVBORw0KGgo=");
        assert_eq!(content[2]["file"]["filename"], "bill.pdf");
    }
}

#[test]
fn unreadable_attachments_are_refused_and_unread_input_is_reported() {
    let desk = Desk::scripted("agents: {a: {model: openai/a}}", [("a", vec![says("Done.")])]);
    desk.write("old.txt", b"caf\xe9");
    assert_has(&desk.cli("run team.yaml Read --attach old.txt", 2).err, &["old.txt", "save it as UTF-8"]);
    assert_has(&desk.cli("run team.yaml Read --attach gone.txt", 2).err, &["gone.txt", "No such file"]);
    assert_eq!(desk.requests().len(), 0);
    assert_has(
        &finish(&mut desk.command("run team.yaml Summarise"), "disk 7", 0).err,
        &["standard input", "--attach -"],
    );
}
