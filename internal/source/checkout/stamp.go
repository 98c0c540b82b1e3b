package checkout

import (
	"io/fs"
	"strconv"
	"syscall"
)

// AppendStamp appends text that changes whenever a file is written or replaced.
// Size and modification time do not show that, since reproducible builds, rsync and tar set the time. No program can set the change time.
// An idle poll stamps every file, so this does without fmt.
func AppendStamp(text []byte, info fs.FileInfo) []byte {
	text = strconv.AppendInt(append(text, ' '), info.Size(), 10)
	text = strconv.AppendInt(append(text, ' '), info.ModTime().UnixNano(), 10)
	text = strconv.AppendUint(append(text, ' '), uint64(info.Mode()), 10)
	stat, onDisk := info.Sys().(*syscall.Stat_t)
	if !onDisk {
		return text
	}
	text = strconv.AppendInt(append(text, ' '), changeTime(stat), 10)
	return strconv.AppendUint(append(text, ' '), stat.Ino, 10)
}
