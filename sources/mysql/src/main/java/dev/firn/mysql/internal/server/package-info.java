/** Asks the server for its settings and the state of its binlog. */
@NullMarked
package dev.firn.mysql.internal.server;

import org.jspecify.annotations.NullMarked;
