// Package need skips tests whose outside programs are not installed. With
// BELFRY_TEST_REQUIRE set, as in CI, it fails them instead, so that a passing
// run has left nothing out.
//
// The root module's tests use no outside program unless a variable asks for
// more, so that their outcome and length do not depend on what is installed.
package need

import (
	"os"
	"os/exec"
	"runtime/debug"
	"testing"
)

// Missing ends the test because what is not installed.
func Missing(t testing.TB, what, howToInstall string) {
	t.Helper()
	end := t.Skipf
	if os.Getenv("BELFRY_TEST_REQUIRE") != "" {
		end = t.Fatalf
	}
	end("%s is not installed: %s", what, howToInstall)
}

// OnlyGo reports whether these are the root module's tests, and no variable asks for more than Go.
func OnlyGo() bool {
	asked := os.Getenv("BELFRY_TEST_REQUIRE") != "" || os.Getenv("BELFRY_TEST_DB") != "" || Long()
	build, known := debug.ReadBuildInfo()
	return !asked && known && build.Main.Path == "github.com/belfryhq/belfry"
}

// MoreThanGo skips a test that needs an outside program, if OnlyGo.
func MoreThanGo(t testing.TB, program string) {
	t.Helper()
	if OnlyGo() {
		t.Skipf("this test needs %s; BELFRY_TEST_REQUIRE=1 runs it", program)
	}
}

// Program returns the path of the named program, or calls Missing.
func Program(t testing.TB, name, howToInstall string) string {
	t.Helper()
	MoreThanGo(t, name)
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, name, howToInstall)
	}
	return path
}

// Time skips a test that takes seconds of a core, unless nothing may be left out. It keeps a newcomer's first run short.
func Time(t testing.TB) {
	t.Helper()
	if os.Getenv("BELFRY_TEST_REQUIRE") == "" && !Long() {
		t.Skip("this test is heavy; BELFRY_TEST_REQUIRE=1 runs it")
	}
}

// Long reports whether BELFRY_TEST_LONG asks for the forms of tests that take too long for CI.
func Long() bool { return os.Getenv("BELFRY_TEST_LONG") != "" }
