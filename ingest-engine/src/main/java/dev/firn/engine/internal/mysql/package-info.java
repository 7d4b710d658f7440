/** MySQL and MariaDB as a source. Start at {@code MySqlSource}. */
@NullMarked
package dev.firn.engine.internal.mysql;

import org.jspecify.annotations.NullMarked;
