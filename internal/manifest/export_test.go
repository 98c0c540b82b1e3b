package manifest

// The tests need the corpus, whose helpers import this package, so they are outside it.

func (p *Parser) ParseQuickly(data []byte) ([]Document, bool) { return p.parseQuickly(data) }

func (p *Parser) ParseWhole(data []byte) ([]Document, error) { return p.parseWhole(data) }
