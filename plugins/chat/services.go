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

type slack struct{}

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

// encode keeps to 50 blocks. An entry is always within a block's 3,000 characters. Slack
// also refuses blocks of about 13,000 characters in all, though it does not document that.
func (slack) encode(d digest, _ time.Time) (outbound.Request, bool) {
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

func (slack) accepted(reply []byte) bool { return string(bytes.TrimSpace(reply)) == "ok" }

// busy is false, as Slack says so with status 429.
func (slack) busy([]byte) bool { return false }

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

// codes are those of a reply. Feishu has the first, and DingTalk and WeCom the second. One that is missing is empty.
type codes struct{ Code, Errcode json.Number }

func codesIn(reply []byte) (said codes) {
	_ = json.Unmarshal(reply, &said) // what is no JSON has no code
	return said
}

type weCom struct{}

func (weCom) encode(d digest, _ time.Time) (outbound.Request, bool) {
	content := d.plain()
	return outbound.Request{Body: textBody(content)}, len(content) <= 2048
}

func (weCom) accepted(reply []byte) bool { return codesIn(reply).Errcode == "0" }

func (weCom) busy(reply []byte) bool { return codesIn(reply).Errcode == "45009" }

type dingTalk struct{ secret string }

func (s dingTalk) encode(d digest, now time.Time) (outbound.Request, bool) {
	r := outbound.Request{Body: textBody(d.plain())}
	if s.secret != "" {
		timestamp := strconv.FormatInt(now.UnixMilli(), 10)
		r.Query = url.Values{"timestamp": {timestamp}, "sign": {sign(s.secret, timestamp+"\n"+s.secret)}}
	}
	return r, len(r.Body) <= 20_000
}

func (dingTalk) accepted(reply []byte) bool { return codesIn(reply).Errcode == "0" }

func (dingTalk) busy(reply []byte) bool { return codesIn(reply).Errcode == "410100" }

type feishu struct{ secret string }

type feishuMessage struct {
	Timestamp string `json:"timestamp,omitempty"`
	Sign      string `json:"sign,omitempty"`
	Type      string `json:"msg_type"`
	Content   struct {
		Text string `json:"text"`
	} `json:"content"`
}

func (s feishu) encode(d digest, now time.Time) (outbound.Request, bool) {
	m := feishuMessage{Type: "text"}
	m.Content.Text = d.plain()
	if s.secret != "" {
		// What DingTalk signs is the key here, and the text is empty.
		m.Timestamp = strconv.FormatInt(now.Unix(), 10)
		m.Sign = sign(m.Timestamp+"\n"+s.secret, "")
	}
	body := marshal(m)
	return outbound.Request{Body: body}, len(body) <= 20_000
}

func (feishu) accepted(reply []byte) bool { return codesIn(reply).Code == "0" }

func (feishu) busy(reply []byte) bool { return codesIn(reply).Code == "11232" }

func sign(key, text string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(text))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}
