package store

// Imported names something that an import has made, or a flag that it had. The row outlives what was made, so that no later import brings back what has been deleted.
type Imported struct{ Name string }

// Imports returns all that imports have made.
func (c *Conn) Imports() ([]Imported, error) { return all[Imported](c, "SELECT name FROM ~imported") }

// AddImports is for names that are new.
func (c *Conn) AddImports(rows []*Imported) error {
	return insertRows(c, layoutOf[Imported](c.prefix+"imported"), rows)
}

// DeleteImport is for a name that no longer holds.
func (c *Conn) DeleteImport(name string) error {
	return c.do("DELETE FROM ~imported WHERE name = ?", name)
}
