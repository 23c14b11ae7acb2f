package module_test

import (
	"testing"

	"github.com/belfryhq/belfry/internal/testkit/need"
	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/executor"
	"github.com/belfryhq/belfry/module/job"
)

func TestAScriptsIncompleteLineFailsTheStepThatUsesIt(t *testing.T) {
	need.Program(t, "bash", "apt-get install bash")
	s := onSQLite(t)
	n := s.bareNode(func(c *module.Config) { c.Scripts = true })
	n.goInstance("a", lister, func(c *executor.Config) { c.Scripts = []job.Language{job.Shell} })
	script := func(source string) {
		n.save("", job.Definition{Name: "script", Script: &job.Script{Language: job.Shell, Source: source}})
	}
	for source, why := range map[string]string{
		`printf 'first%200000slast\n' ''`:    "65536",
		`printf '%070000d\n' 1`:              "65536",
		`printf '1,2,'; (sleep 5; echo 3) &`: "broke off",
	} {
		script(source)
		n.cannotUse("script", why)
	}
	script(`echo earlier; printf '%200000sresult%200000s\n' '' ''`)
	wantSame(s, "a result between spaces", n.reaches(n.trigger("script"), job.Succeeded).Result, "result")
}
