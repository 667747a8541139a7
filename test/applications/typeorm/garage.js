// Nothing here is for relata.  libpq's variables say where the server is.
const { DataSource, EntitySchema } = require("typeorm");
const migrations = require("./migrations");

const id = { type: "int", primary: true, generated: true };

const Driver = new EntitySchema({
  name: "driver",
  columns: { id, fullName: { type: "text" } },
});

const Car = new EntitySchema({
  name: "car",
  columns: {
    id,
    plate: { type: "text" },
    seats: { type: "int", default: 4 },
  },
  indices: [{ name: "car_plate", columns: ["plate"], unique: true }],
  relations: {
    driver: {
      type: "many-to-one",
      target: "driver",
      cascade: true,
      onDelete: "CASCADE",
      joinColumn: { foreignKeyConstraintName: "car_driver" },
    },
  },
});

module.exports = new DataSource({
  type: "postgres",
  entities: [Driver, Car],
  migrations,
});
