package cli

import (
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/belfryhq/belfry/module"
)

// useEnvFile moves to a folder with this env file, and unsets the variables that would overrule it.
func useEnvFile(t *testing.T, text string) {
	t.Chdir(t.TempDir())
	for _, name := range []string{urlVariable, tokenVariable, tokenVariable + "_FILE"} {
		t.Setenv(name, "") // restores it afterwards
		os.Unsetenv(name)
	}
	if err := os.WriteFile(envFileName, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestCommentsAndLineEndsReadAsACleanEnvFile(t *testing.T) {
	const url = "http://node.invalid:1"
	for _, c := range []struct{ text, token string }{
		{"BELFRY_URL=URL\nBELFRY_TOKEN=t\n", "t"},
		{"BELFRY_URL=URL\r\nBELFRY_TOKEN=t\r\n", "t"},
		{"# ours\rBELFRY_URL=URL\rBELFRY_TOKEN=t\r", "t"},
		{"BELFRY_URL=URL # staging\nBELFRY_TOKEN=t", "t"},
		{"BELFRY_URL=URL\t#staging\nBELFRY_TOKEN=t", "t"},
		{"BELFRY_URL=URL#staging\nBELFRY_TOKEN=t", "t"},
		{"export BELFRY_URL='URL' # it's ours\nBELFRY_TOKEN=\"t\" # the \"new\" one", "t"},
		{"BELFRY_URL=URL\nBELFRY_TOKEN=#a#$b", "#a#$b"},
		{"BELFRY_URL=URL\nBELFRY_TOKEN='a # b'", "a # b"},
		{"BELFRY_URL=URL\nBELFRY_TOKEN=t\nBELFRY_ADMIN_TOKEN=a # not needed\nOTHER=b # not ours", "t"},
	} {
		useEnvFile(t, strings.NewReplacer("=URL", "="+url, "'URL'", "'"+url+"'").Replace(c.text))
		got, err := findServer()
		if err != nil || !slices.Equal(got.URLs, []string{url}) || got.Token != c.token {
			t.Errorf("%q: got %q and %q, %v", c.text, got.URLs, got.Token, err)
		}
	}
}

func TestWhatMayBeACommentOrPartOfASecretIsRefused(t *testing.T) {
	for _, value := range []string{"hush # note", "hush\t#note", " # hush", `"hush # note`} {
		for _, lineEnd := range []string{"\n", "\r\n", "\r"} {
			useEnvFile(t, "BELFRY_URL=http://node.invalid:1"+lineEnd+lineEnd+"BELFRY_ADMIN_TOKEN="+value+lineEnd)
			_, err := findServer()
			if err == nil || !strings.HasPrefix(err.Error(), "belfry.env:3: the # after BELFRY_ADMIN_TOKEN may begin a comment") || strings.Contains(err.Error(), "hush") {
				t.Errorf("%q, %q: got %v", value, lineEnd, err)
			}
		}
	}
}

func TestANodeLeavesAnAmbiguousSecretKeyAsItIs(t *testing.T) {
	const text = "BELFRY_SECRET_KEY=hush # note\n"
	useEnvFile(t, text)
	err := keepEnvFile(envFileName, "http://node.invalid:1", &module.Config{Logger: Streams{Err: io.Discard}.logger()})
	if err == nil || !strings.HasPrefix(err.Error(), "belfry.env:1: the # after BELFRY_SECRET_KEY") {
		t.Errorf("got %v", err)
	}
	after, err := os.ReadFile(envFileName)
	if string(after) != text || err != nil {
		t.Errorf("the file is now %q, %v", after, err)
	}
}
