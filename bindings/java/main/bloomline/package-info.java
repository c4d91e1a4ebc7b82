/**
 * Bloom filters that are shared through Redis and looked up in the process.
 *
 * <p>A {@link bloomline.Client} opens each {@link bloomline.SharedFilter} on a server. A {@link
 * bloomline.Mirror} is a copy of one that the server keeps current. A {@link bloomline.Filter}
 * needs no server. Any number of threads can share each of them.
 */
package bloomline;
