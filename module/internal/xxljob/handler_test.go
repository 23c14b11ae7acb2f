package xxljob_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/belfryhq/belfry/module/internal/xxljob"
)

const oneResult = `[{"logId":1,"handleCode":200}]`

func registration(address string) string {
	return fmt.Sprintf(`{"registryGroup":"EXECUTOR","registryKey":"demo","registryValue":%q}`, address)
}

func expectRefusal(t *testing.T, c *centre, r *http.Request, message string) {
	t.Helper()
	reply := deliver(t, c, r)
	got := parse[struct {
		Code int
		Msg  string
	}](t, []byte(reply))
	if got.Code != xxljob.CodeFailure || !strings.Contains(got.Msg, message) || !reflect.DeepEqual(c.heard, heard{}) {
		t.Errorf("replied %s, want %q; heard %+v", reply, message, c.heard)
	}
}

func TestCallbackShapes(t *testing.T) {
	for body, want := range map[string][]xxljob.Result{
		` []`:                 nil,
		`{"callbackList":[]}`: nil,
		`[{"logId":9007199254740993,"handleCode":408,"handleMsg":null},{"logId":2,"handleCode":200,"handleMsg":[1, true]}]`: {
			{LogID: 9007199254740993, Code: 408}, {LogID: 2, Code: 200, Message: "[1, true]"},
		},
		`[{"logId":1,"handleCode":0,"executeResult":{"code":502,"msg":"late"}}]`:                {{LogID: 1, Code: 502, Message: "late"}},
		`[{"logId":1,"handleCode":500,"handleMsg":"a","executeResult":{"code":200,"msg":"b"}}]`: {{LogID: 1, Code: 500, Message: "a"}},
		`[{"logId":1,"handleCode":200,"handleMsg":false,"executeResult":null}]`:                 {{LogID: 1, Code: 200, Message: "false"}},
		`[{"logId":1,"handleCode":200,"handleMsg":"<b>\u0000` + "\xff" + `"}]`:                  {{LogID: 1, Code: 200, Message: "<b>\x00\x00"}},
	} {
		var c centre
		reply := deliver(t, &c, executorRequest("/api/callback", strings.NewReader(body)))
		if reply != accepted || !slices.Equal(c.heard.results, want) {
			t.Errorf("%s: replied %s and heard %+v", body, reply, c.heard.results)
		}
	}
}

func TestAddressIsKeptAsRegistered(t *testing.T) {
	for _, address := range []string{"http://Host:9999", "https://[::1]:1/", "http://host/php-xxl-job/", "http://" + strings.Repeat("a", 248)} {
		var c centre
		deliver(t, &c, executorRequest("/api/registry", strings.NewReader(registration(" "+address+" "))))
		if want := []xxljob.Registration{{AppName: "demo", Address: address}}; !slices.Equal(c.heard.registered, want) {
			t.Errorf("heard %+v, want %+v", c.heard.registered, want)
		}
	}
}

func TestBadCallsAreRefusedByName(t *testing.T) {
	for _, c := range []struct{ path, body, message string }{
		{"/api/other", "{}", "unknown call"},
		{"/api/callback", "", "unreadable callback"},
		{"/api/callback", "{}", "callbackList"},
		{"/api/callback", `[{"logId":"x"}]`, "logId"},
		{"/api/registry", "[", "unreadable registration"},
		{"/api/registry", `{"registryGroup":"ADMIN"}`, "registryGroup"},
		{"/api/registryRemove", `{"registryGroup":"EXECUTOR","registryKey":" "}`, "registryKey"},
		{"/api/registry", registration(""), "http or https"},
		{"/api/registry", registration("host:9999"), "http or https"},
		{"/api/registry", registration("ftp://host/"), "http or https"},
		{"/api/registry", registration("http://:9999/"), "http or https"},
		{"/api/registry", registration("http://a:b@host/"), "password"},
		{"/api/registry", registration("http://host/?"), "query"},
		{"/api/registry", registration("http://host/#"), "fragment"},
		{"/api/registry", registration("http://" + strings.Repeat("a", 249)), "255 bytes"},
	} {
		expectRefusal(t, &centre{}, executorRequest(c.path, strings.NewReader(c.body)), c.message)
	}
}

func TestRefusalsThatNeedNoBody(t *testing.T) {
	for path, mebibytes := range map[string]int64{"/api/registry": 1, "/api/registryRemove": 1, "/api/callback": 32} {
		for message, change := range map[string]func(*http.Request){
			"POST":                        func(r *http.Request) { r.Method = http.MethodGet },
			"token":                       func(r *http.Request) { r.Header.Del("XXL-JOB-ACCESS-TOKEN") },
			fmt.Sprint(mebibytes, " MiB"): func(r *http.Request) { r.ContentLength = mebibytes<<20 + 1 },
		} {
			r := executorRequest(path, iotest.ErrReader(errors.New("the body was read")))
			change(r)
			expectRefusal(t, &centre{}, r, message)
		}
	}
}

func TestOversizedBodyOfUnstatedLength(t *testing.T) {
	body := io.MultiReader(strings.NewReader(strings.Repeat(" ", 32<<20)), strings.NewReader(oneResult))
	expectRefusal(t, &centre{}, executorRequest("/api/callback", body), "32 MiB")
}

func TestOnlyTheCentresRefusalsAreQuoted(t *testing.T) {
	refusing := &centre{storeErr: fmt.Errorf("wrapped: %w", &xxljob.Refusal{Message: `not "yours"`})}
	expectRefusal(t, refusing, executorRequest("/api/callback", strings.NewReader(oneResult)), `not "yours"`)

	broken := &centre{storeErr: errors.New("a private detail")}
	expectRefusal(t, broken, executorRequest("/api/registry", strings.NewReader(registration("http://host"))), "its log says why")
}

func TestUnstoredCallbackGetsNoReply(t *testing.T) {
	down := errors.New("the database is down")
	recovering := func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			defer func() {
				if recover() != nil {
					w.WriteHeader(http.StatusInternalServerError)
				}
			}()
			next.ServeHTTP(w, r)
		})
	}
	for name, c := range map[string]struct {
		handler http.Handler
		http2   bool
	}{
		"report fails":         {handler: xxljob.Handler(&centre{storeErr: down})},
		"token check fails":    {handler: xxljob.Handler(&centre{tokenErr: down})},
		"the host recovers":    {handler: recovering(xxljob.Handler(&centre{storeErr: down}))},
		"no hijacking, HTTP/2": {handler: xxljob.Handler(&centre{storeErr: down}), http2: true},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewUnstartedServer(c.handler)
			server.EnableHTTP2 = c.http2
			server.StartTLS()
			defer server.Close()
			req := executorRequest(server.URL+"/api/callback", strings.NewReader(oneResult))
			req.RequestURI = ""
			if resp, err := server.Client().Do(req); err == nil {
				resp.Body.Close()
				t.Errorf("replied %s", resp.Status)
			}
		})
	}
}

func BenchmarkCallbackOf50(b *testing.B) {
	body := "[" + strings.Repeat(`,{"logId":123456789,"logDateTim":1782000000000,"handleCode":200}`, 50)[1:] + "]"
	var c centre
	handler, r := xxljob.Handler(&c), executorRequest("/api/callback", nil)
	b.ReportAllocs()
	for b.Loop() {
		c.heard.results = c.heard.results[:0]
		r.Body = io.NopCloser(strings.NewReader(body))
		handler.ServeHTTP(httptest.NewRecorder(), r)
	}
}
