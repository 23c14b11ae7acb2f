package words

import (
	"errors"
	"go/ast"
	"go/token"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/belfryhq/belfry/module/job"
)

// formatIndexes say, for each function that gives a format its code, which argument that is.
var formatIndexes = map[string]int{
	"Phrasef": 0, "job.Phrasef": 0, "job.Errorf": 1, "job.Invalid": 1, "check.Taken": 1, "check.InvalidIf": 2,
}

var placeholder = regexp.MustCompile(`\{\d+\}`)

// constant returns a literal, or a sum of literals.
func constant(n ast.Node) (text string, is bool) {
	if sum, ok := n.(*ast.BinaryExpr); ok && sum.Op == token.ADD {
		left, isLeft := constant(sum.X)
		right, isRight := constant(sum.Y)
		return left + right, isLeft && isRight
	}
	return literal(n)
}

func nameOf(function ast.Expr) string {
	switch f := function.(type) {
	case *ast.Ident:
		return f.Name
	case *ast.SelectorExpr:
		return nameOf(f.X) + "." + f.Sel.Name
	default:
		return ""
	}
}

// codeOf asks the product, so that the two cannot disagree.
func codeOf(format string) string {
	verbs := strings.Count(strings.ReplaceAll(format, "%%", ""), "%")
	return job.Phrasef(format, make([]any, verbs)...).Code
}

func inspectProduct(t *testing.T, visit func(ast.Node)) {
	for _, root := range []string{"../..", "../../../module", "../../../rbac"} {
		inspect(t, root, visit)
	}
}

// codesInUse leaves out the formats of fmt.Errorf and its like, whose errors have no code.
func codesInUse(t *testing.T) map[string]bool {
	codes := map[string]bool{}
	add := func(n ast.Node) {
		if format, is := constant(n); is {
			codes[codeOf(format)] = true
		}
	}
	inspectProduct(t, func(n ast.Node) {
		if call, ok := n.(*ast.CallExpr); ok {
			if i, makesCode := formatIndexes[nameOf(call.Fun)]; makesCode {
				add(call.Args[i])
			}
		}
	})
	inspect(t, "../../../module/internal/rules/reasons.go", add)
	return codes
}

// A message that the scheduler has reworded would silently be shown in English.
func TestTranslatedCodesExistAndHaveTheirArguments(t *testing.T) {
	codes, messages := codesInUse(t), readCatalog(t).Messages
	for _, code := range slices.Sorted(maps.Keys(messages)) {
		if !codes[code] {
			t.Errorf("nothing has the code %q any more", code)
		}
		// An argument that a translation does without is named in leftOut.
		used := placeholder.FindAllString(messages[code]+leftOut[code], -1)
		slices.Sort(used)
		if !slices.Equal(slices.Compact(used), placeholder.FindAllString(code, -1)) {
			t.Errorf("%q has other arguments than %q", messages[code], code)
		}
	}
}

// leftOut has the arguments that are themselves English prose without a code.
var leftOut = map[string]string{
	"executor {1}, {2}, already has that name": "{2}",
	"job {1}, {2}, already has that name":      "{2}",
}

func TestTranslatedTextsExist(t *testing.T) {
	said := map[string]bool{}
	inspectProduct(t, func(n ast.Node) {
		text, _ := literal(n)
		said[text] = true
		said["cannot "+text] = true // the problem of a step that keeps failing
	})
	for text := range readCatalog(t).Texts {
		if !said[text] {
			t.Errorf("nothing says %q any more", text)
		}
	}
}

func TestMessages(t *testing.T) {
	en, zh := Languages()[0], Languages()[1]
	say := func(l *Language, format string, args ...any) string {
		phrase := job.Phrasef(format, args...)
		return l.Message(phrase.Text, phrase)
	}
	const noJob, willNotRun = "there is no job %s", "%s will not run: %v"
	for _, c := range [][2]string{
		{say(en, noJob, "a/b"), "There is no job a/b"},
		{say(en, "%s lacks it", "user:bo"), "user:bo lacks it"},
		{say(zh, noJob, "a/b"), "任务 a/b 不存在"},
		{say(zh, "an unknown %s", "code"), "An unknown code"},
		{say(zh, willNotRun, "{2}$1%s", job.Phrasef("the job was paused")), "{2}$1%s 不会运行：任务已暂停"},
		{say(zh, willNotRun, "a/b", errors.New("the job was paused")), "a/b 不会运行：the job was paused"},
		{zh.Translate("the job was paused", nil), "the job was paused"},
		{zh.Fixed("cannot store logs"), "无法保存日志"},
		{zh.Fixed("out of paper"), "out of paper"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
