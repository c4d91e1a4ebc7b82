//! A TCP proxy that can cut, delay or swallow the traffic to a server.
