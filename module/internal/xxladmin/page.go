package xxladmin

import (
	"strings"

	"github.com/belfryhq/belfry/module/internal/budget"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// page selects part of a list by position.
type page struct{ offset, size int }

func cutAt[T any](items []T, p page) []T {
	items = items[min(max(p.offset, 0), len(items)):]
	return items[:min(max(p.size, 0), len(items))]
}

// reservePage makes room for the rows of a page. It refuses a large one, since a client that pages by position would skip what a short one left out.
func (r *request) reservePage(sizes []store.Size) error {
	const most, rowBytes = 16 << 20, 1 << 10
	var total int64
	for _, s := range sizes {
		total += s.Bytes + rowBytes
	}
	if total > most {
		return job.Invalid("", "the page would take over %d MiB; ask for fewer rows with length or pagesize", most>>20)
	}
	return budget.Hold(r.ctx, total)
}

// containsFold is the comparison of XXL-JOB's filters.
func containsFold(text, part string) bool { return strings.Contains(store.Key(text), store.Key(part)) }

func (f *fields) page() page {
	return page{offset: f.number(0, "offset", "start"), size: f.number(10, "pagesize", "length")}
}

// paged returns a page in the shape of version 3.3 if its parameters were, and otherwise in the earlier one. The two disagree on "data".
func paged[T any](f *fields, list []T, total int) payload {
	if list == nil {
		list = []T{}
	}
	if !f.values.Has("offset") && !f.values.Has("pagesize") {
		return bare{struct {
			Total    int `json:"recordsTotal"`
			Filtered int `json:"recordsFiltered"`
			Data     []T `json:"data"`
		}{total, total, list}}
	}
	return struct {
		Data   []T `json:"data"`
		Total  int `json:"total"`
		Offset int `json:"offset"`
		Size   int `json:"pagesize"`
	}{list, total, f.page().offset, f.page().size}
}
