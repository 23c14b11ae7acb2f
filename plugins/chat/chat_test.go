package chat

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"go.uber.org/goleak"

	"github.com/belfryhq/belfry/module/job"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A robot checks a request as its service documents, and returns what the group would see and the reply.
type robot func(r *http.Request, body []byte) (shown, reply string)

func slackRobot(_ *http.Request, body []byte) (shown, reply string) {
	var m struct {
		Text   string
		Blocks []struct {
			Type string
			Text struct {
				Type, Text string
				Emoji      *bool
			}
		}
	}
	if json.Unmarshal(body, &m) != nil || m.Text == "" || len(m.Blocks) > 50 {
		return "", "invalid_payload"
	}
	for _, b := range m.Blocks {
		size := utf8.RuneCountInString(b.Text.Text)
		if b.Type != "section" || size < 1 || size > 3000 || b.Text.Type != "plain_text" && (b.Text.Type != "mrkdwn" || b.Text.Emoji != nil) {
			return "", "invalid_blocks"
		}
		if b.Text.Type == "mrkdwn" && !strings.HasPrefix(b.Text.Text, "<https://shop.example/") {
			return "", "markup that is not Belfry's own link"
		}
		shown += b.Text.Text + "\n"
	}
	return shown + m.Text, "ok"
}

func textContent(body []byte) string {
	var m struct {
		Msgtype string
		Text    struct{ Content string }
	}
	if json.Unmarshal(body, &m) != nil || m.Msgtype != "text" {
		return ""
	}
	return m.Text.Content
}

func recent(timestamp string, unit time.Duration) bool {
	n, _ := strconv.ParseInt(timestamp, 10, 64)
	return time.Since(time.Unix(0, n*int64(unit))).Abs() < time.Hour
}

func dingTalkRobot(r *http.Request, body []byte) (shown, reply string) {
	timestamp := r.FormValue("timestamp")
	switch {
	case !recent(timestamp, time.Millisecond) || r.FormValue("sign") != sign("demo", timestamp+"\ndemo"):
		return "", `{"errcode":310000,"errmsg":"sign not match"}`
	case len(body) > 20000:
		return "", `{"errcode":460101,"errmsg":"message too long, exceed 20000 bytes"}`
	}
	return textContent(body), `{"errcode":0,"errmsg":"ok"}`
}

func weComRobot(_ *http.Request, body []byte) (shown, reply string) {
	if len(textContent(body)) > 2048 {
		return "", `{"errcode":40058,"errmsg":"text.content exceed max length 2048"}`
	}
	return textContent(body), `{"errcode":0,"errmsg":"ok"}`
}

func feishuRobot(_ *http.Request, body []byte) (shown, reply string) {
	var m struct {
		Timestamp, Sign string
		Type            string `json:"msg_type"`
		Content         struct{ Text string }
	}
	switch {
	case json.Unmarshal(body, &m) != nil || m.Type != "text" || len(body) > 20000:
		return "", `{"code":9499,"msg":"Bad Request","data":{}}`
	case !recent(m.Timestamp, time.Second) || m.Sign != sign(m.Timestamp+"\ndemo", ""):
		return "", `{"code":19021,"msg":"sign match fail or timestamp is not within one hour from current time"}`
	}
	return m.Content.Text, `{"StatusCode":0,"StatusMessage":"success","code":0,"data":{},"msg":"success"}`
}

const nextMessage = "\f"

// send posts to the format's robot, which answers with refusal if there is one.
func send(t *testing.T, format Format, refusal string, alerts ...job.Alert) (string, error) {
	messages := make(chan string, 100)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.FormValue("key") != "robot-token" || !strings.HasPrefix(r.Header.Get("Content-Type"), "application/json") {
			t.Errorf("request to %s with %v", r.URL, r.Header)
		}
		shown, reply := map[Format]robot{Slack: slackRobot, DingTalk: dingTalkRobot, Feishu: feishuRobot, WeCom: weComRobot}[format](r, body)
		messages <- shown
		fmt.Fprint(w, cmp.Or(refusal, reply))
	}))
	defer server.Close()
	channel, err := New(Config{Format: format, URL: server.URL + "?key=robot-token", Secret: map[Format]string{DingTalk: "demo", Feishu: "demo"}[format]})
	if err != nil {
		t.Fatal(err)
	}
	defer channel.Close()
	for len(alerts) > 0 {
		before := len(messages)
		err = channel.Send(t.Context(), alerts)
		if len(messages) != before+1 {
			t.Errorf("one call posted %d messages", len(messages)-before)
		}
		rest, partly := errors.AsType[*job.PartlySent](err)
		if !partly {
			break
		}
		alerts = alerts[rest.Left[0].Index:]
	}
	var shown []string
	for len(messages) > 0 {
		shown = append(shown, <-messages)
	}
	return strings.Join(shown, nextMessage), err
}

func formats() []Format { return []Format{Slack, DingTalk, Feishu, WeCom} }

// The expected values are OpenSSL's, for the inputs of Feishu's own example.
func TestSignatures(t *testing.T) {
	now := time.Unix(1599360473, 0)
	if r, _ := encodeFeishu(digest{}, "demo", now); !strings.Contains(string(r.Body), `"timestamp":"1599360473","sign":"l1N0gAcBjdwBvGm1xMjOF0XSyaLRpR7tuO5dHfhAYc8="`) {
		t.Errorf("Feishu: %s", r.Body)
	}
	if r, _ := encodeDingTalk(digest{}, "demo", now); r.Query.Get("timestamp") != "1599360473000" || r.Query.Get("sign") != "eblRZvilBzXa6Ce18IeBM4pMy1rYNWKicaCg6VMwQe0=" {
		t.Errorf("DingTalk: %v", r.Query)
	}
}

func TestUsersTextStaysText(t *testing.T) {
	const markup = `@all <!channel> <@ann> <at user_id="all"></at> [pay](evil) https://evil.example www.evil.example` + "\u202e\n• forged"
	for _, format := range formats() {
		shown, err := send(t, format, "", job.Alert{Title: "shop/日报 failed " + markup, Text: "no disk " + markup, URL: "https://shop.example/runs/7"})
		for _, want := range []string{"Belfry", "shop/日报 failed", "| no disk ＠all", "https://shop.example/runs/7"} {
			if err != nil || !strings.Contains(shown, want) {
				t.Errorf("%s lacks %q: %v\n%s", format, want, err, shown)
			}
		}
		for _, live := range []string{"@", "<!", "<at", "](", "://evil", "www.", "\u202e", "\n• forged"} {
			if strings.Contains(shown, live) {
				t.Errorf("%s has %q:\n%s", format, live, shown)
			}
		}
	}
}

func TestEveryAlertOfABatchIsTold(t *testing.T) {
	for _, format := range formats() {
		for _, count := range []int{1, 5, 26, 50} {
			for _, filler := range []string{"", "x", "错", "&", "<", "\"\n"} {
				var alerts []job.Alert
				for i := range count {
					alerts = append(alerts, job.Alert{
						Title: fmt.Sprintf("shop/job-%d failed%s", i, strings.Repeat(filler, 500)), Text: strings.Repeat(filler, 2048),
						URL: fmt.Sprint("https://shop.example/runs/", i),
					})
				}
				shown, err := send(t, format, "", alerts...)
				for i := range count {
					if !strings.Contains(shown, fmt.Sprintf("shop/job-%d failed", i)) {
						t.Errorf("%s, %d alerts of %q: number %d is not told", format, count, filler, i)
					}
				}
				messages := strings.Count(shown, nextMessage) + 1
				if err != nil || messages >= 20 || filler == "" && messages > 1 || strings.ContainsRune(shown, utf8.RuneError) || count == 1 && !strings.Contains(shown, alerts[0].URL) {
					t.Errorf("%s, %d alerts of %q: %v\n%s", format, count, filler, err, shown)
				}
			}
		}
	}
}

func TestErrorsInsideA200(t *testing.T) {
	for format, refusal := range map[Format]string{
		Slack:    "channel_is_archived robot-token",
		DingTalk: `{"errcode":310000,"errmsg":"keywords not in content robot-token"}`,
		Feishu:   `{"code":19024,"msg":"Key Words Not Found robot-token"}`,
		WeCom:    `{"errcode":93000,"errmsg":"invalid webhook url robot-token"}`,
	} {
		for _, reply := range []string{refusal, "{}", "<html>Sign in</html>"} {
			if _, err := send(t, format, reply, job.Alert{Title: "t"}); !strings.HasSuffix(fmt.Sprint(err), strings.ReplaceAll(reply, "robot-token", "***")) {
				t.Errorf("%s answering %s: %v", format, reply, err)
			}
		}
	}
}

func TestARateLimitIsNotTheAlertsFault(t *testing.T) {
	for format, replies := range map[Format][2]string{
		DingTalk: {`{"errcode":410100}`, `{"errcode":430102}`}, WeCom: {`{"errcode":45009}`, `{"errcode":40058}`}, Feishu: {`{"code":11232}`, `{"code":9499}`},
	} {
		_, limited := send(t, format, replies[0], job.Alert{Title: "t"})
		_, refused := send(t, format, replies[1], job.Alert{Title: "t"})
		if !errors.Is(limited, job.ErrUnavailable) || refused == nil || errors.Is(refused, job.ErrUnavailable) {
			t.Errorf("%s: got %v and %v", format, limited, refused)
		}
	}
}

func TestBadConfig(t *testing.T) {
	for key, cfg := range map[string]Config{
		"format": {Format: "irc"}, "url": {Format: Slack}, "secret": {Format: WeCom, Secret: "s"},
		"url_env": {Format: Feishu, URLEnv: "BELFRY_TEST_UNSET"}, "secret_env": {Format: Feishu, SecretEnv: "BELFRY_TEST_UNSET"},
	} {
		_, err := New(cfg)
		if e, ok := errors.AsType[*job.Error](err); !ok || e.Field != key {
			t.Errorf("%s: got %v", key, err)
		}
	}
}
