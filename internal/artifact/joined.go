package artifact

// AddJoined returns a piece that reads as several contents, one after another. Each of them is kept once.
func (d *Draft) AddJoined(contents ...Content) Piece {
	var parts []Piece
	size := 0
	for _, content := range contents {
		parts = append(parts, d.Add(content))
		size += len(content.Data)
	}
	return Piece{Size: int32(size), Parts: &parts}
}

// Joining returns a reader that also reads joined pieces.
func Joining(plain Reader) Reader { return joiningReader{plain} }

type joiningReader struct{ plain Reader }

func (r joiningReader) Append(dst []byte, piece Piece) (_ []byte, err error) {
	if piece.Parts == nil {
		return r.plain.Append(dst, piece)
	}
	for _, part := range *piece.Parts {
		if dst, err = r.plain.Append(dst, part); err != nil {
			return nil, err
		}
	}
	return dst, nil
}
