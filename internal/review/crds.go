package review

func (c *comparison) compareCRDs() {}
