/** Positions in the binlog: files and offsets, and the GTIDs of MySQL and MariaDB. */
@NullMarked
package dev.firn.mysql.internal.position;

import org.jspecify.annotations.NullMarked;
