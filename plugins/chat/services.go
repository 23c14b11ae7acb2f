package chat

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/belfryhq/belfry/plugins/internal/outbound"
)

// service is what differs between the formats.
type service struct {
	encode func(d digest, secret string, now time.Time) (r outbound.Request, fits bool)
	// code reads a reply of status 200, which is how most of them report errors too. What is no JSON has no code.
	code func(reply []byte) string
	// accepted is the code of success, and busy the one that asks for fewer requests. Slack asks with status 429.
	accepted, busy string
}

var services = map[Format]service{
	Slack:    {encode: encodeSlack, code: slackCode, accepted: "ok"},
	DingTalk: {encode: encodeDingTalk, code: errcode, accepted: "0", busy: "410100"},
	WeCom:    {encode: encodeWeCom, code: errcode, accepted: "0", busy: "45009"},
	Feishu:   {encode: encodeFeishu, code: feishuCode, accepted: "0", busy: "11232"},
}

type slackMessage struct {
	// Text is for notifications.
	Text        string       `json:"text"`
	Markdown    bool         `json:"mrkdwn"`
	UnfurlLinks bool         `json:"unfurl_links"`
	UnfurlMedia bool         `json:"unfurl_media"`
	Blocks      []slackBlock `json:"blocks"`
}

type slackBlock struct {
	Type string    `json:"type"`
	Text slackText `json:"text"`
}

type slackText struct {
	Type  string `json:"type"`
	Text  string `json:"text"`
	Emoji *bool  `json:"emoji,omitempty"` // only plain text may have it
}

// encodeSlack keeps to 50 blocks. An entry is always within a block's 3,000 characters. Slack
// also refuses blocks of about 13,000 characters in all, though it does not document that.
func encodeSlack(d digest, _ string, _ time.Time) (outbound.Request, bool) {
	escape := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace
	plain := func(text string) slackBlock { return slackBlock{"section", slackText{"plain_text", text, new(false)}} }
	title, _, _ := strings.Cut(d.entries[0].text, "\n")
	m := slackMessage{Text: escape(d.heading + " " + title), Blocks: []slackBlock{plain(d.heading)}}
	for _, e := range d.entries {
		// Entries without a link between them share a block.
		if last := &m.Blocks[len(m.Blocks)-1].Text; last.Type == "plain_text" && len(last.Text)+len(e.text) < 3000 {
			last.Text += "\n" + e.text
		} else {
			m.Blocks = append(m.Blocks, plain(e.text))
		}
		if e.url != "" {
			m.Blocks = append(m.Blocks, slackBlock{"section", slackText{Type: "mrkdwn", Text: "<" + escape(e.url) + "|Open in Belfry>"}})
		}
	}
	body := marshal(m)
	return outbound.Request{Body: body}, len(m.Blocks) <= 50 && len(body) <= 12_000
}

func slackCode(reply []byte) string { return string(bytes.TrimSpace(reply)) }

// textMessage is the same for DingTalk and WeCom.
type textMessage struct {
	Type string `json:"msgtype"`
	Text struct {
		Content string `json:"content"`
	} `json:"text"`
}

func textBody(content string) []byte {
	m := textMessage{Type: "text"}
	m.Text.Content = content
	return marshal(m)
}

func errcode(reply []byte) string {
	var said struct{ Errcode json.Number }
	_ = json.Unmarshal(reply, &said)
	return said.Errcode.String()
}

func encodeWeCom(d digest, _ string, _ time.Time) (outbound.Request, bool) {
	content := d.plain()
	return outbound.Request{Body: textBody(content)}, len(content) <= 2048
}

func encodeDingTalk(d digest, secret string, now time.Time) (outbound.Request, bool) {
	r := outbound.Request{Body: textBody(d.plain())}
	if secret != "" {
		timestamp := strconv.FormatInt(now.UnixMilli(), 10)
		r.Query = url.Values{"timestamp": {timestamp}, "sign": {sign(secret, timestamp+"\n"+secret)}}
	}
	return r, len(r.Body) <= 20_000
}

type feishuMessage struct {
	Timestamp string `json:"timestamp,omitempty"`
	Sign      string `json:"sign,omitempty"`
	Type      string `json:"msg_type"`
	Content   struct {
		Text string `json:"text"`
	} `json:"content"`
}

func encodeFeishu(d digest, secret string, now time.Time) (outbound.Request, bool) {
	m := feishuMessage{Type: "text"}
	m.Content.Text = d.plain()
	if secret != "" {
		// What DingTalk signs is the key here, and the text is empty.
		m.Timestamp = strconv.FormatInt(now.Unix(), 10)
		m.Sign = sign(m.Timestamp+"\n"+secret, "")
	}
	body := marshal(m)
	return outbound.Request{Body: body}, len(body) <= 20_000
}

func feishuCode(reply []byte) string {
	var said struct{ Code json.Number }
	_ = json.Unmarshal(reply, &said)
	return said.Code.String()
}

func sign(key, text string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(text))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}
