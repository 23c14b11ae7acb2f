package xxljob

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"unicode/utf8"
)

func mustBeStorable(t *testing.T, text string) {
	t.Helper()
	if !utf8.ValidString(text) || strings.Contains(text, "\x00") {
		t.Fatalf("a database would refuse %q", text)
	}
}

func FuzzCallbacks(f *testing.F) {
	f.Add([]byte(`[{"logId":1,"logDateTim":2,"handleCode":200,"handleMsg":"a\u0000"}]`))
	f.Add([]byte(`[{"logId":1,"executeResult":{"code":500,"msg":{"any":["\ud800"]}}}]`))
	f.Add([]byte("{\"callbackList\":[null,{\"handleMsg\":[\"\xff\"]}]}"))
	f.Fuzz(func(t *testing.T, body []byte) {
		_, err := decodeCallbacks(t.Context(), body)
		if err == nil && !json.Valid(body) {
			t.Fatal("it took what is not JSON")
		}
	})
}

func FuzzReply(f *testing.F) {
	f.Add([]byte(`{"code":200,"msg":null,"content":{"toLineNum":2,"logContent":"one\ntwo\n"}}`))
	f.Add([]byte(`{"code":200,"data":{"logContent":"one\n\u4e2`))
	f.Add([]byte(`[{"executeResult":{"code":500,"msg":"busy\u0000"}}]`))
	f.Add([]byte("<html>\xff"))
	f.Fuzz(func(t *testing.T, body []byte) {
		reply, err := openReply(body)
		if refusal, ok := errors.AsType[*Refusal](err); ok {
			mustBeStorable(t, refusal.Message)
		}
		if err == nil && (reply.Code != CodeSuccess || !json.Valid(body)) {
			t.Fatal("it took a failure for a success")
		}
		mustBeStorable(t, statusError(400, body).Error())
		lines, _ := decodeLog(body)
		mustBeStorable(t, string(lines.Text))
		if lines, err = salvageLog(body, 5); err == nil && (lines.Last < 5 || !strings.HasSuffix(string(lines.Text), "\n")) {
			t.Fatalf("a reader would not get past %+v", lines)
		}
		mustBeStorable(t, string(lines.Text))
	})
}
