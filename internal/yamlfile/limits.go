package yamlfile

import (
	"go.yaml.in/yaml/v3"

	"github.com/belfryhq/belfry/module/job"
)

// maxMarks bounds the parser's tree, which it builds whole, at some 200 bytes a
// value however short that is. It has room for 100,000 jobs of a dozen lines.
const maxMarks = 2_000_000

// checkSize refuses a file before it is parsed.
func checkSize(name string, data []byte) error {
	switch {
	case len(data) > job.MaxRequestBytes:
		return job.Errorf(job.ErrInvalid, "%s: the file is larger than %d MiB; split it", name, job.MaxRequestBytes>>20)
	case countMarks(data) > maxMarks:
		return job.Errorf(job.ErrInvalid, "%s: the file has over %d of the marks that can begin a value or a comment (, : - ? [ { #); split it", name, maxMarks)
	}
	return nil
}

// countMarks counts those within text too, which only the parser could tell apart. Each makes three values at most.
func countMarks(data []byte) (marks int) {
	for i, c := range data {
		switch c {
		case ',', ':', '?', '[', '{', '#':
			marks++
		case '-':
			if i+1 == len(data) || data[i+1] <= ' ' || data[i+1] > '~' { // any of YAML's spaces and line breaks
				marks++
			}
		}
	}
	return marks
}

// aliasMeter refuses a file whose aliases would expand past the size limit,
// without expanding them.
type aliasMeter struct {
	file string
	// sizes holds the expanded size of each anchored node that has been measured.
	sizes map[*yaml.Node]int
	added int
}

// nodeCost makes a flood of tiny values count for the work that it causes.
const nodeCost = 16

func (m *aliasMeter) measure(n *yaml.Node) (int, error) {
	if n.Kind == yaml.AliasNode {
		size, complete := m.sizes[n.Alias]
		if !complete {
			return 0, errorAt(m.file, n.Line, job.Invalid("", "the alias *%s must stand after the end of its anchor's value", n.Value))
		}
		m.added += size
		if m.added > job.MaxRequestBytes {
			return 0, errorAt(m.file, n.Line, job.Invalid("", "aliases expand the file past %d MiB", job.MaxRequestBytes>>20))
		}
		return size, nil
	}
	size := nodeCost + len(n.Value)
	for _, child := range n.Content {
		childSize, err := m.measure(child)
		if err != nil {
			return 0, err
		}
		size += childSize
	}
	if n.Anchor != "" {
		m.sizes[n] = size
	}
	return size, nil
}
