// Package wake tells a goroutine that there is work, without waiting for it.
package wake

// Signal fills a channel with room for one. Signals that come while it is full merge into that one.
func Signal(channel chan<- struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}
