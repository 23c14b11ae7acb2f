package need_test

import (
	"fmt"
	"testing"

	"github.com/belfryhq/belfry/internal/testkit/need"
)

type recorder struct {
	testing.TB
	ending string
}

func (r *recorder) Skipf(format string, args ...any) {
	r.ending = "skip: " + fmt.Sprintf(format, args...)
}

func (r *recorder) Fatalf(format string, args ...any) {
	r.ending = "fail: " + fmt.Sprintf(format, args...)
}

func TestProgram(t *testing.T) {
	t.Setenv("BELFRY_TEST_DB", "sqlite")
	for _, c := range []struct{ require, program, want string }{
		{"", "no-such-program", "skip: no-such-program is not installed: build it"},
		{"1", "no-such-program", "fail: no-such-program is not installed: build it"},
		{"1", "go", ""},
	} {
		t.Setenv("BELFRY_TEST_REQUIRE", c.require)
		r := &recorder{TB: t}
		path := need.Program(r, c.program, "build it")
		if r.ending != c.want || (path != "") != (c.want == "") {
			t.Errorf("%+v: path %q, ending %q", c, path, r.ending)
		}
	}
}

func TestTheRootModuleUsesNoInstalledProgramUnlessAsked(t *testing.T) {
	for _, name := range []string{"BELFRY_TEST_REQUIRE", "BELFRY_TEST_DB", "BELFRY_TEST_LONG"} {
		t.Setenv(name, "")
	}
	r := &recorder{TB: t}
	need.Program(r, "go", "build it")
	if want := "skip: this test needs go; BELFRY_TEST_REQUIRE=1 runs it"; r.ending != want {
		t.Errorf("got %q, want %q", r.ending, want)
	}
}
