package cluster

import "syscall"

// dieWithParent covers a test binary that panics or times out, and so never calls Stop.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
