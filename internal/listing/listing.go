// Package listing reads the lists of the API that come in pages.
package listing

import "github.com/belfryhq/belfry/module/job"

// All follows a list's tokens, and returns all its items.
func All[T any](list func(job.Page) (items []T, next string, err error)) (all []T, _ error) {
	for page := (job.Page{Size: 1000}); ; {
		items, next, err := list(page)
		if err != nil {
			return nil, err
		}
		all = append(all, items...)
		if next == "" {
			return all, nil
		}
		page.Token = next
	}
}
