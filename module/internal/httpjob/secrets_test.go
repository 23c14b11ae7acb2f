package httpjob

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

func TestSecretsThatATargetQuotesAreHidden(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(body)
	})
	c, padding := newCaller(t, nil, loopback()), strings.Repeat(".", job.MaxResultBytes-len(work.CutMark)-12)
	for _, tc := range []struct{ secret, reply, want string }{
		{"0123456789", "a0123456789b", "a<hidden>b"},
		{"Bearer 0123456789", "Bearer 0123456789, or 0123456789", "<hidden>, or <hidden>"},
		{"Basic a/b+c<d=", `a%2Fb%2Bc%3Cd%3D a/b+c\u003cd= a\/b+c<d=`, "<hidden> <hidden> <hidden>"},
		{"s3cr3t", `{"key":"s3cr3t"} 密钥s3cr3t无效`, `{"key":"<hidden>"} 密钥<hidden>无效`},
		{"Token prod", "prod in production", "<hidden> in production"},
		{"1", `{"x-key": ["1"], "count": 1}`, `{"x-key": ["<hidden>"], "count": 1}`},
		{"true", `X-Key: true, "ok": true`, `X-Key: <hidden>, "ok": true`},
		{"", `{"day":"2027-01-02"} X-Version: 2027`, `{"day":"2027-01-02"} X-Version: <hidden>`},
		{"", "all of it", "all of it"},
		{"0123456789abcdefghij", padding + "0123456789abcdefghij" + padding, padding + "<hidden>" + work.CutMark},
	} {
		request := job.HTTPRequest{Method: "POST", URL: server.URL, Body: tc.reply, Headers: map[string]string{"X-Key": tc.secret, "Accept": "count", "X-Version": "2027"}}
		got := expect(t, c, Call{Request: request}, job.Succeeded, "").Text
		if strings.TrimSuffix(got, work.HiddenMark) != tc.want || (work.WhyCut(got) == "") != (got == tc.reply) {
			t.Errorf("with %q, got %q", tc.secret, strings.TrimLeft(got, "."))
		}
	}
}
