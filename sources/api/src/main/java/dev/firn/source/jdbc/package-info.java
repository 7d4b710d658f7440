/** What Firn's own sources share to use a JDBC driver. It is not part of the public API. */
@NullMarked
package dev.firn.source.jdbc;

import org.jspecify.annotations.NullMarked;
