package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/belfryhq/belfry/internal/testkit/need"
)

const checkout = "../../.."

func read(t *testing.T, root, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(root, "docs", name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestTheCommittedFilesAreCurrent(t *testing.T) {
	fresh := t.TempDir()
	generate := exec.Command(need.Program(t, "buf", "run .ci/run install"), "generate", "--output", fresh)
	generate.Dir = checkout
	if out, err := generate.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, name := range []string{"api-reference.md", "openapi.json"} {
		if !bytes.Equal(read(t, checkout, name), read(t, fresh, name)) {
			t.Errorf("docs/%s is stale; run buf generate", name)
		}
	}
}

func TestEveryReferenceLeadsSomewhere(t *testing.T) {
	for name, form := range map[string]struct{ reference, target string }{
		"api-reference.md": {`\[(\w+)\]\(#`, "### $1\n"},
		"openapi.json":     {`"#/components/\w+/(\w+)"`, "\n      \"$1\": {"},
	} {
		text, reference := read(t, checkout, name), regexp.MustCompile(form.reference)
		found := reference.FindAllSubmatchIndex(text, -1)
		if len(found) == 0 {
			t.Errorf("%s has no references", name)
		}
		for _, match := range found {
			if target := reference.Expand(nil, []byte(form.target), text, match); !bytes.Contains(text, target) {
				t.Errorf("%s lacks %q", name, target)
			}
		}
	}
}
