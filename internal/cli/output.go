package cli

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/mattn/go-runewidth"
)

// jsonFlag is embedded by commands that print for both people and scripts.
type jsonFlag struct {
	JSON bool `help:"Print one JSON object a line."`
}

// list prints items as JSON Lines, or as a table with the rows that each gives.
func list[T any](s Streams, format jsonFlag, items []T, header string, rows func(T) [][]string) error {
	if format.JSON {
		return jsonLines(s.Out, items...)
	}
	return table(s.Out, tableRows(items, header, rows))
}

// listAll is [list] for items that one call fetches.
func listAll[T any](ctx context.Context, s Streams, format jsonFlag, fetch func(context.Context) ([]T, error), header string, rows func(T) [][]string) error {
	items, err := fetch(ctx)
	if err != nil {
		return err
	}
	return list(s, format, items, header, rows)
}

// section prints a further table after an empty line, or nothing if the items give no rows.
func section[T any](s Streams, items []T, header string, rows func(T) [][]string) error {
	all := tableRows(items, header, rows)
	if len(all) == 1 {
		return nil
	}
	fmt.Fprintln(s.Out) // if this fails, so does the table
	return table(s.Out, all)
}

func tableRows[T any](items []T, header string, rows func(T) [][]string) [][]string {
	all := [][]string{strings.Fields(header)}
	for _, item := range items {
		all = append(all, rows(item)...)
	}
	return all
}

func jsonLines[T any](w io.Writer, items ...T) error {
	var line strings.Builder
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	for _, item := range items {
		line.Reset()
		if err := encoder.Encode(item); err != nil {
			return err
		}
		if _, err := io.WriteString(w, printableJSON(line.String())); err != nil {
			return err
		}
	}
	return nil
}

// printableJSON escapes what JSON allows as it is, but a terminal would act on.
func printableJSON(line string) string {
	var out strings.Builder
	for _, r := range line {
		if unicode.IsGraphic(r) || r == '\n' {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

// table aligns rows of equal length. text/tabwriter would misalign Chinese text.
func table(w io.Writer, rows [][]string) error {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			row[i] = cmp.Or(printable(cell, ""), "-")
			widths[i] = max(widths[i], displayWidth.StringWidth(row[i]))
		}
	}
	out := bufio.NewWriter(w)
	for _, row := range rows {
		last := len(row) - 1
		for i, cell := range row[:last] {
			fmt.Fprint(out, displayWidth.FillRight(cell, widths[i]+2))
		}
		fmt.Fprintln(out, row[last])
	}
	return out.Flush() // it also returns the error of any write
}

// keyValueTable prints names with their values, leaving out the empty ones.
func keyValueTable(w io.Writer, rows [][]string) error {
	return table(w, slices.DeleteFunc(rows, func(fact []string) bool { return fact[1] == "" }))
}

// displayWidth does not go by the locale: most terminals show "…" and its like in one column, also in a Chinese one.
var displayWidth = &runewidth.Condition{StrictEmojiNeutral: true}

// printable spells out the characters that a terminal would act on, other than those in keep.
func printable(text, keep string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) || strings.ContainsRune(keep, r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// truncate shortens text to fit in a table.
func truncate(text string) string {
	const most = 60
	runes := []rune(strings.Join(strings.Fields(text), " "))
	if len(runes) > most {
		return string(runes[:most-1]) + "…"
	}
	return string(runes)
}

func formatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.RFC3339)
}

func elapsed(start, end time.Time) string {
	if start.IsZero() || end.IsZero() {
		return ""
	}
	return end.Sub(start).Round(time.Millisecond).String()
}

func number[N int | int64](n N) string { return strconv.FormatInt(int64(n), 10) }

func commas[S ~string](words []S) string {
	all := make([]string, len(words))
	for i, word := range words {
		all[i] = string(word)
	}
	return strings.Join(all, ",")
}

func pairs(labels map[string]string) string {
	var all []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		all = append(all, key+"="+labels[key])
	}
	return strings.Join(all, ",")
}

// choose is the conditional expression.
func choose(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}
