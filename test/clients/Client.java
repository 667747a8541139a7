import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.OffsetDateTime;

/** JDBC through the gateway. The PG* variables say where it is. */
public final class Client
{
	public static void main(String[] arguments) throws SQLException
	{
		String url = "jdbc:postgresql://" + System.getenv("PGHOST") + ":" + System.getenv("PGPORT") +
					 "/postgres?prepareThreshold=1&sslmode=" + System.getenv("PGSSLMODE");

		try (Connection connection =
				 DriverManager.getConnection(url, System.getenv("PGUSER"), System.getenv("PGPASSWORD")))
		{
			PreparedStatement statement = connection.prepareStatement("SELECT cents, valid_to FROM rate AS OF ?");

			for (String time : new String[] {"2020-06-01T00:00Z", "2022-06-01T00:00Z"})
			{
				statement.setObject(1, OffsetDateTime.parse(time));
				ResultSet rows = statement.executeQuery();

				while (rows.next())
				{
					OffsetDateTime end = rows.getObject(2, OffsetDateTime.class);

					System.out.println(rows.getInt(1) + " " +
									   (end.equals(OffsetDateTime.MAX) ? "open" : end.getYear()));
				}
			}

			ResultSet prepared = connection.createStatement().executeQuery(
				"SELECT FROM pg_prepared_statements WHERE statement LIKE '%relata.as\\_of(%'");

			System.out.println(prepared.next() ? "prepared" : "not prepared");
		}
	}
}
