package words

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/belfryhq/belfry/module/job"
)

// inspect visits the syntax of all but the tests below a folder.
func inspect(t *testing.T, root string, visit func(ast.Node)) {
	err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") || strings.HasSuffix(path, ".pb.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err == nil {
			ast.Inspect(file, func(n ast.Node) bool { visit(n); return true })
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func literal(n ast.Node) (text string, is bool) {
	if l, ok := n.(*ast.BasicLit); ok && l.Kind == token.STRING {
		text, _ = strconv.Unquote(l.Value)
		return text, true
	}
	return "", false
}

func readCatalog(t *testing.T) (zh catalog) {
	if err := json.Unmarshal(chinese, &zh); err != nil {
		t.Fatal(err)
	}
	return zh
}

func TestEveryPhraseIsTranslatedAndNoOther(t *testing.T) {
	zh, used := readCatalog(t), map[string]bool{}
	collect := func(n ast.Node) {
		call, _ := n.(*ast.CallExpr)
		if call == nil {
			return
		}
		if method, _ := call.Fun.(*ast.SelectorExpr); method != nil && (method.Sel.Name == "T" || method.Sel.Name == "N") {
			phrase, is := literal(call.Args[map[string]int{"T": 0, "N": 2}[method.Sel.Name]])
			if used[phrase] = true; !is {
				t.Errorf("a call of %s has no literal phrase: %v", method.Sel.Name, call.Args)
			}
		}
	}
	inspect(t, "../..", collect)
	inspect(t, "../../../internal/wording", collect)
	verbs := func(format string) []string {
		found := regexp.MustCompile(`%(?:\[\d\])?[a-z]`).FindAllString(format, -1)
		for i, v := range found {
			found[i] = v[len(v)-1:]
		}
		return slices.Sorted(slices.Values(found))
	}
	for _, phrase := range slices.Sorted(maps.Keys(used)) {
		if translated, has := zh.Phrases[phrase]; !has {
			t.Errorf("untranslated: %q", phrase)
		} else if !slices.Equal(verbs(phrase), verbs(translated)) {
			t.Errorf("%q has other arguments than %q", translated, phrase)
		}
	}
	for phrase := range zh.Phrases {
		if !used[phrase] {
			t.Errorf("unused: %q", phrase)
		}
	}
}

func TestDurationsAndNumbers(t *testing.T) {
	en, zh := Languages()[0], Languages()[1]
	for _, c := range [][2]string{
		{en.Duration(1500 * time.Millisecond), "1.5 s"},
		{en.Duration(26*time.Hour + time.Minute), "1 day 2 h"},
		{en.Relative(time.Unix(0, 0), time.Unix(170, 0)), "3 min ago"},
		{zh.Relative(time.Unix(7300, 0), time.Unix(0, 0)), "2 小时后"},
		{Number(-1234567), "-1,234,567"},
		{Number(-123), "-123"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestSchedulesInWords(t *testing.T) {
	en, zh := Languages()[0], Languages()[1]
	for expr, want := range map[string][2]string{
		"0 30 2 * * ?":             {"Every day, at 02:30", "每天，02:30"},
		"@daily":                   {"Every day, at 00:00", "每天，00:00"},
		"15 0 8,20 * * ?":          {"Every day, at 08:00:15, 20:00:15", "每天，08:00:15、20:00:15"},
		"* * * * * ?":              {"Every second", "每秒"},
		"0/5 * * * * ?":            {"Every 5 seconds", "每 5 秒"},
		"* * * * *":                {"Every minute", "每分钟"},
		"30 * * * * ?":             {"Every minute, at second 30", "每分钟，第 30 秒"},
		"0 * * * *":                {"Every hour", "每小时"},
		"15 */2 * * *":             {"Every 2 hours, at minute 15", "每 2 小时，第 15 分"},
		"*/7 * * * *":              {"Every hour, at minute 0, 7, 14, 21, 28, 35, 42, 49, 56", "每小时，第 0、7、14、21、28、35、42、49、56 分"},
		"0 */15 9-17 ? * MON-FRI":  {"On Mon–Fri, 09:00–17:59, every 15 minutes", "每周一–周五，09:00–17:59，每 15 分钟"},
		"0 0 9-17 * * ?":           {"Every hour from 9 to 17, at minute 0", "9 点至 17 点每小时，第 0 分"},
		"* 0 * * * ?":              {"Every hour, at minute 0, every second", "每小时，第 0 分，每秒"},
		"0 */5 */6 * * ?":          {"In hour 0, 6, 12, 18, every 5 minutes", "0、6、12、18 点，每 5 分钟"},
		"0 0 6 ? * 1,7":            {"On Sat, Sun, at 06:00", "每周六、周日，06:00"},
		"0 6 * * 1":                {"On Mon, at 06:00", "每周一，06:00"},
		"0 0 1,15 * 1":             {"On day 1, 15 of the month or on Mon, at 00:00", "每月1、15 日或每周一，00:00"},
		"0 0 1-31 * 1":             {"Every day, at 00:00", "每天，00:00"},
		"0 0 18 L * ?":             {"On the last day of the month, at 18:00", "每月最后一天，18:00"},
		"0 0 18 LW * ?":            {"On the last weekday of the month, at 18:00", "每月最后一个工作日，18:00"},
		"0 0 9 15W * ?":            {"On the weekday nearest day 15 of the month, at 09:00", "每月最接近15 日的工作日，09:00"},
		"0 0 9 ? * FRI#3":          {"On the 3rd Fri of the month, at 09:00", "每月第三个周五，09:00"},
		"0 0 0 L-3 JAN,JUL ? 2030": {"In the year 2030, during Jan, Jul, on the day 3 before the last of the month, at 00:00", "2030 年，1月、7月，每月最后一天的前 3 天，00:00"},
	} {
		if got := [2]string{en.Rhythm(job.Cron(expr)), zh.Rhythm(job.Cron(expr))}; got != want {
			t.Errorf("%s: got %q, want %q", expr, got, want)
		}
	}
	for want, s := range map[string]job.Schedule{
		"Every 24 h":                job.Every(24 * time.Hour),
		"Every day, at 02:30":       {EveryDays: 1, Start: "2027-03-28 02:30", Zone: "Europe/Berlin"},
		"Every 3 days, at 09:00":    {EveryDays: 3, Start: "2027-01-01T08:00:00Z", Zone: "Europe/Berlin"},
		"Every 7 days, at 00:00:05": {EveryDays: 7, Anchor: "2027-01-01 00:00:05"},
		"Every 14 days":             job.EveryDays(14),
	} {
		if got := en.Rhythm(s); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	s := job.Schedule{Every: job.Duration(90 * time.Minute), End: "2030-01-31", Times: 1, Calendar: "holidays"}
	if got, want := en.Schedule(s), "Every 1 h 30 min, until 2030-01-31, 1 time, by calendar holidays"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
