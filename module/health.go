package module

import (
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/belfryhq/belfry/module/internal/engine"
)

// serving reports whether the node can answer calls, whatever becomes of due work.
func (s *Scheduler) serving() bool {
	return !s.leaving.Load() && s.service.Running() && s.engine.Lease() != 0
}

// ready reports whether the node serves, and due work is being done.
func (s *Scheduler) ready() bool {
	return s.serving() && !slices.ContainsFunc(s.engine.Problems(), engine.IsCritical)
}

// gatewayCheck keeps an API-only node in its gateways while no node fires: it still takes triggers and shows what is wrong.
func (s *Scheduler) gatewayCheck() (path string, healthy func() bool) {
	if s.cfg.APIOnly {
		return s.cfg.MachinePrefix + "/readyz?only=api", s.serving
	}
	return s.cfg.MachinePrefix + "/readyz", s.ready
}

func serveLiveness(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") }

// serveReadiness answers anyone, so it gives the problems' summaries and never their causes.
func (s *Scheduler) serveReadiness(w http.ResponseWriter, r *http.Request) {
	var lines []string
	if s.leaving.Load() || !s.service.Running() {
		lines = append(lines, "not running")
	}
	for _, p := range s.engine.Problems() {
		if !slices.Contains(lines, p.Summary) {
			lines = append(lines, p.Summary)
		}
	}
	well := s.ready
	if r.URL.Query().Get("only") == "api" {
		well = s.serving
	}
	switch {
	case !well():
		http.Error(w, "not ready: "+strings.Join(lines, "; "), http.StatusServiceUnavailable)
	case len(lines) > 0:
		_, _ = io.WriteString(w, "degraded: "+strings.Join(lines, "; ")+"\n")
	default:
		_, _ = io.WriteString(w, "ok\n")
	}
}
