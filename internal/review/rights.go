package review

func (c *comparison) compareRights() {
	if string(canonical(c.from.Rights)) != string(canonical(c.to.Rights)) {
		c.risk(NewRights, false, "Rights differ", []string{"see the roles"})
	}
}
