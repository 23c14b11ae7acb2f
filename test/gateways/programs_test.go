package gateways_test

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/belfryhq/belfry/internal/testkit/need"
	"github.com/belfryhq/belfry/internal/testkit/proc"
	"github.com/belfryhq/belfry/internal/testkit/testdb"
)

const patience = 90 * time.Second

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "4") // the tests mostly wait; the command line overrides this
	os.Exit(testdb.Main(m))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, condition func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for err := condition(); err != nil; err = condition() {
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// handedOut keeps parallel tests off a port whose program is meant to be down.
var handedOut sync.Map

func freePort(t *testing.T) int {
	for {
		port, err := proc.FreePort()
		check(t, err)
		if _, taken := handedOut.LoadOrStore(port, true); !taken {
			return port
		}
	}
}

func freeAddress(t *testing.T) string { return fmt.Sprintf("127.0.0.1:%d", freePort(t)) }

type reply struct {
	status int
	body   string
	// node is the name of the one that answered, if any did.
	node string
}

// newConnections makes each request on a connection of its own.
var newConnections = &http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}

// send takes headers as pairs of name and value.
func send(client *http.Client, method, url, body string, headers ...string) (reply, error) {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := client.Do(request)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	return reply{response.StatusCode, string(answer), response.Header.Get(nodeHeader)}, err
}

func get(t *testing.T, url string, headers ...string) reply {
	t.Helper()
	return sendPastReload(t, http.MethodGet, url, headers...)
}

// sendPastReload tries again after a reset. Caddy replaces its listeners at each change, which resets the connections that the old ones had not accepted.
func sendPastReload(t *testing.T, method, url string, headers ...string) reply {
	t.Helper()
	r, err := send(newConnections, method, url, "", headers...)
	for try := 0; try < 5 && errors.Is(err, syscall.ECONNRESET); try++ {
		r, err = send(newConnections, method, url, "", headers...)
	}
	check(t, err)
	return r
}

// program keeps nothing from one start to the next.
type program struct {
	*proc.Process
	t     *testing.T
	path  string
	args  []string
	ready func() error
}

func newProgram(t *testing.T, name string, ready func() error, args ...string) *program {
	return &program{t: t, path: need.Program(t, name, "micromamba create -c conda-forge -p DIR "+name+", and put DIR/bin on PATH"), args: args, ready: ready}
}

func (p *program) start() {
	home := p.t.TempDir()
	cmd := exec.Command(p.path, p.args...)
	cmd.Dir, cmd.Env = home, []string{"HOME=" + home}
	process, err := proc.Start(cmd)
	check(p.t, err)
	p.Process = process
	p.t.Cleanup(process.Kill)
	check(p.t, process.WaitUntil(patience, p.ready))
}

func answers(url, text string) func() error {
	return func() error {
		r, err := send(newConnections, http.MethodGet, url, "")
		if err == nil && (r.status != http.StatusOK || !strings.Contains(r.body, text)) {
			return fmt.Errorf("%s answers %+v, without %q", url, r, text)
		}
		return err
	}
}

func newConsul(t *testing.T, settings string) (agent *program, url string) {
	port := freePort(t)
	url = fmt.Sprintf("http://127.0.0.1:%d", port)
	settings += fmt.Sprintf(`
		disable_update_check = true
		connect { enabled = false }
		ports { http = %d, server = %d, serf_lan = %d, serf_wan = -1, dns = -1, grpc = -1 }`, port, freePort(t), freePort(t))
	return newProgram(t, "consul", answers(url+"/v1/status/leader", "127.0.0.1"),
		"agent", "-dev", "-node=test", "-bind=127.0.0.1", "-client=127.0.0.1", "-log-level=warn", "-hcl", settings), url
}

// startTraefik uses the settings that docs/gateways.md recommends.
func startTraefik(t *testing.T, consulURL string) (url string) {
	address := freeAddress(t)
	newProgram(t, "traefik", answers("http://"+address+"/ping", "OK"),
		"--global.checknewversion=false", "--global.sendanonymoususage=false",
		"--entrypoints.web.address="+address, "--ping.entrypoint=web",
		"--providers.consulcatalog.endpoint.address="+strings.TrimPrefix(consulURL, "http://"),
		"--providers.consulcatalog.exposedbydefault=false", "--providers.consulcatalog.refreshinterval=1s",
	).start()
	return "http://" + address
}

// shop is a site that answers every request itself, as a Caddyfile's usually does.
func shop(listen string) string {
	return `,"apps":{"http":{"servers":{"srv0":{"listen":["` + listen + `"],"automatic_https":{"disable":true},
		"routes":[{"handle":[{"handler":"static_response","body":"the shop"}],"terminal":true}]}}}}`
}

// newCaddy takes what follows the key "admin" in the configuration.
func newCaddy(t *testing.T, rest string) (caddy *program, adminURL string) {
	address, file := freeAddress(t), filepath.Join(t.TempDir(), "caddy.json")
	check(t, os.WriteFile(file, []byte(`{"admin":{"listen":"`+address+`"}`+rest+`}`), 0o600))
	adminURL = "http://" + address
	return newProgram(t, "caddy", answers(adminURL+"/config/", "admin"), "run", "--config", file), adminURL
}
