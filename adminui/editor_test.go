package adminui

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/belfryhq/belfry/module/job"
)

// A field that is tied to no input would be emptied by every save.
func TestEachFieldOfTheJobFormHasAnInput(t *testing.T) {
	paths, err := filepath.Glob("*.templ")
	if err != nil {
		t.Fatal(err)
	}
	var templates []byte
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		templates = append(templates, text...)
	}
	for name := range definitionForm(&job.Definition{}) {
		input := regexp.MustCompile(`@f\.\w+\("` + regexp.QuoteMeta(name) + `"`)
		if !input.Match(templates) {
			t.Errorf("add an input for %q to editor.templ, or leave the field out in definitionForm", name)
		}
	}
}
